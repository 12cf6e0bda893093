"""From text to words, and from words to the grammar's trees."""
