"""One use a file. The API and the commands are thin: they parse, call one of these, and reply."""
