"""`ec learn`: what a repository already holds, in ADRs, history, rule files and comments. It only reads them."""
