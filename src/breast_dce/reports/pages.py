"""What all HTML pages share: the templates, and the rule that lets only their own script run."""

from __future__ import annotations

import base64
import hashlib

from jinja2 import Environment, PackageLoader, StrictUndefined


def page_environment() -> Environment:
    loader = PackageLoader("breast_dce.reports")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def script_sha256(environment: Environment, name: str) -> str:
    """As a page's security policy names a script."""
    return base64.b64encode(hashlib.sha256(environment.get_template(name).render().encode()).digest()).decode()
