"""One file for each method. A method reads the table of members, and says what is trained next."""
