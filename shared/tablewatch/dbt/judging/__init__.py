"""Decides what a run says of its nodes and its job, and which incidents that opens or ends."""
