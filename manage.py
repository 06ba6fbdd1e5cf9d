#!/usr/bin/env python3
"""Django's management commands."""

import os
import sys

from django.core.management import execute_from_command_line

from schedapp.home import create_home

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "schedapp.settings")
    create_home()
    execute_from_command_line(sys.argv)
