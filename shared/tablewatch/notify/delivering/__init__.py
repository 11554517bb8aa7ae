"""Works out what each destination is owed, sends it, and records the send."""
