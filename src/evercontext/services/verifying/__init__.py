"""`ec verify`: what is wrong with the records themselves, and how to mend it."""
