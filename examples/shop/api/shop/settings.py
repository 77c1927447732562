"""What the environment and config.yaml say."""

import os
from pathlib import Path

import yaml

_config: dict[str, str] = yaml.safe_load(Path("config.yaml").read_bytes())

NAME: str = _config["name"]
CURRENCY: str = _config["currency"]
ENVIRONMENT: str = os.environ["APP_ENV"]
SECRET: str = os.environ["APP_SECRET"]
DATABASE_URL: str = os.environ["DATABASE_URL"]
REDIS_URL: str = os.environ["REDIS_URL"]
