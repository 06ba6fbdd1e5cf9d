"""Token workers, which reach the installation over HTTP. Only `server.py` and `news.py` use the database."""
