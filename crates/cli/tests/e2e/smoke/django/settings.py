import os

SECRET_KEY = "only for tests"
DEBUG = True
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "notes",
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "localhost",
        "PORT": 18432,
        "NAME": "notes",
        "USER": "notes",
        "PASSWORD": "notes",
    }
}
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
ROOT_URLCONF = "notes.urls"
STATIC_ROOT = os.environ.get("STATIC_ROOT", "collected")
STATIC_URL = "static/"
