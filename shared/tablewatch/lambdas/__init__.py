"""The stack's functions."""

import os

os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # finding them slows each cold start
