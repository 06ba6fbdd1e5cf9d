"""The Django project that the `schedapp` command runs the app in. Users set the SCHEDAPP_ variables."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from schedapp import environment
from schedapp.api import MAX_REQUEST_BYTES
from schedapp.home import chosen_database, secret_key, tuned
from schedapp.web import MAX_FORM_FIELDS

environment.warn_of_misspellings()
SCHEDAPP = {"STANDALONE": True}
SCHEDAPP_OIDC = environment.oidc()

DEBUG = False
SECRET_KEY = secret_key()
ROOT_URLCONF = "schedapp.root_urls"
WSGI_APPLICATION = "schedapp.wsgi.application"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "schedapp",
    "django.contrib.admin.apps.SimpleAdminConfig",  # Registrations load with the URLs, so only where pages are served.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
]

# What the app's own pages need is in web/middleware/stack.py. These also cover addresses that match no page.
MIDDLEWARE = [
    "schedapp.web.middleware.path_prefix.PathPrefixMiddleware",
    "schedapp.web.middleware.health.health_check",
    "django.middleware.security.SecurityMiddleware",
    "schedapp.web.middleware.security.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "schedapp.api.refusals.refusals_as_json",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # Django finds these by fixed names, under which they would replace the pages of a project that has the app.
        "DIRS": [Path(__file__).parent / "templates/schedapp" / folder for folder in ("errors", "standalone")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

_public = urlsplit(environment.public_url())
FORCE_SCRIPT_NAME = _public.path or None
if FORCE_SCRIPT_NAME:
    # The rest of the host belongs to other sites. The messages' cookie cannot be given a path.
    SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = FORCE_SCRIPT_NAME
    MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

STATIC_URL = f"{_public.path}/static/"
WHITENOISE_USE_FINDERS = True


DATABASES = {"default": tuned(chosen_database())}
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = MAX_FORM_FIELDS

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if _host := _public.hostname:
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = _public.netloc
if _public.scheme == "https" and not _public.path:  # HSTS binds a whole host, so only its owner may send it.
    # Under the year that browsers' preload lists ask for, so this binds a domain to nothing lasting.
    SECURE_HSTS_SECONDS = 30 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

LOGIN_URL = "schedapp:login"
LOGIN_REDIRECT_URL = "schedapp:overview"
LOGOUT_REDIRECT_URL = "schedapp:login"
# Cookies ignore ports, so other Django projects on localhost would overwrite the usual session name.
SESSION_COOKIE_NAME = "schedapp_session"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}"}
    for name in ("MinimumLengthValidator", "CommonPasswordValidator")
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]

# A name and an address together: by address alone, one guesser would lock out everybody who shares a proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True  # Sign-ins are in the audit log.
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = AXES_VERBOSE = False
AXES_SENSITIVE_PARAMETERS = ["username", "current_password", "new_password"]
AXES_CLIENT_IP_CALLABLE = "schedapp.web.sessions.client_address"
AXES_LOCKOUT_CALLABLE = "schedapp.web.sessions.locked_out"

if SCHEDAPP_OIDC:
    INSTALLED_APPS += [
        "allauth",
        "allauth.account",
        "allauth.socialaccount",
        "allauth.socialaccount.providers.openid_connect",
    ]
    MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
    SOCIALACCOUNT_ADAPTER = "schedapp.web.oidc.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "APP": {
                "provider_id": "oidc",
                "client_id": SCHEDAPP_OIDC["client_id"],
                "secret": SCHEDAPP_OIDC["client_secret"],
                "settings": {"server_url": SCHEDAPP_OIDC["issuer"], "scope": SCHEDAPP_OIDC["scopes"]},
            },
        }
    }

LOGGING_CONFIG = "schedapp.logs.configure"
LOGGING = {"format": environment.choice("SCHEDAPP_LOG_FORMAT", "text", "json")}
