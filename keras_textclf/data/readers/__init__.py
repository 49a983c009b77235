"""Files as people save them, turned into rows: a format gives a table, then columns are chosen."""
