"""How vectors are stored: as int8, on one scale."""

SCALE = 24  # a unit vector's typical component
OPENING = 400  # the characters of a prompt, and of a reply, that are embedded: they say at once what they are about
