"""How the memory is doing: the figures, and the page that shows them."""
