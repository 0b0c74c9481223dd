"""Private. An engine steps a block of games and writes into a table that it is lent."""
