"""Times raddle against other libraries, called peers. Run it with ``make bench``."""
