"""Each module turns the checkpoint of another program into a Model."""
