"""Records, transcript rules and decisions. Pure: no I/O, and no other part of Stepwell."""
