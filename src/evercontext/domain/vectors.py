"""How vectors are stored: as int8, on one scale."""

SCALE = 24  # a unit vector's typical component
