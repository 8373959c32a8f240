import gc
import os
import sys

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from portal.api.charsets import refusing_unreadable_charsets
from portal.cli.startup import start_process

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

# A thread that holds a lock waits this long for the interpreter after each of its queries.
sys.setswitchinterval(0.001)
start_process(waits=False)
application = refusing_unreadable_charsets(get_wsgi_application())
# Import every view now, so that the first request is as quick as the rest.
get_resolver().check()
gc.freeze()  # What is loaded by now never goes, and forked processes then share it.
