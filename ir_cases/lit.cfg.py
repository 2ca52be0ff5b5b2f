# ruff: noqa: F821
import os

from passlab.lit_format import configure

config.name = "passlab"
config.test_source_root = os.path.dirname(__file__)
configure(config, lit_config)
