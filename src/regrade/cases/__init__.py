"""Where cases come from: files, streams and git."""
