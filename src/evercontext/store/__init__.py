"""The SQLite store, through SQLAlchemy and Alembic."""
