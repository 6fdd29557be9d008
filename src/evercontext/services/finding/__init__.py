"""The parts of `ec search`: what is asked, which rows may answer, and the ways of matching them."""
