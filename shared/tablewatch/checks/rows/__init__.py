"""Rules that each row keeps or breaks: which rows are new, and which are still bad."""
