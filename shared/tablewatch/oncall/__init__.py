"""What people have said about incidents: acknowledgements and silences."""
