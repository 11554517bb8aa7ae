"""The commands that use the engine for something other than a run."""
