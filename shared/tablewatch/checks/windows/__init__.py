"""What checks that judge a window of rows share."""
