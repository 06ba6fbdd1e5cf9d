"""The product's settings in a scratch home, on a database file so that threads and processes can share it.

`pytest --postgres` runs the suite on a PostgreSQL that is started here; SCHEDAPP_TEST_DATABASE_URL names one instead.
"""

import atexit
import os
import shutil
import sys
import tempfile

from schedapp.home import create_home, home_folder
from tests.support.servers import NotInstalled, Postgres

for name in [name for name in os.environ if name.startswith("SCHEDAPP_") and not name.startswith("SCHEDAPP_TEST_")]:
    del os.environ[name]
os.environ["SCHEDAPP_HOME"] = tempfile.mkdtemp(prefix="schedapp-tests-")
atexit.register(shutil.rmtree, os.environ["SCHEDAPP_HOME"], ignore_errors=True)
if "--postgres" in sys.argv and "SCHEDAPP_TEST_DATABASE_URL" not in os.environ:
    try:
        _server = Postgres().__enter__()
    except NotInstalled as error:
        sys.exit(f"--postgres needs PostgreSQL's server programs: {error}.")
    atexit.register(_server.__exit__)
    os.environ["SCHEDAPP_TEST_DATABASE_URL"] = _server.url  # Parallel test processes inherit it.
if "SCHEDAPP_TEST_DATABASE_URL" in os.environ:
    os.environ["SCHEDAPP_DATABASE_URL"] = os.environ["SCHEDAPP_TEST_DATABASE_URL"]
create_home()

from schedapp.settings import *  # noqa: E402, F403
from schedapp.settings import DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(home_folder() / "test.db")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
