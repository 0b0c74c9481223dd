"""Tables of what each game's source says and its metadata does not."""
