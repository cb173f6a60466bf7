# Prints the fields of `Python` in python.rs. It runs on Python 3.6 and later.
import json
import os
import site
import sys
import sysconfig

print(
    "\n"
    + json.dumps(
        {
            "executable": sys.executable,
            "prefix": sys.prefix,
            "base_prefix": sys.base_prefix,
            "home": getattr(sys, "_home", None) or os.path.dirname(os.path.realpath(sys.executable)),
            "version": ".".join(map(str, sys.version_info[:3])),
            "abi": sysconfig.get_config_var("SOABI"),
            "build": " ".join(sys.version.split()),
            "sites": site.getsitepackages(),
            "own_site": sysconfig.get_path("purelib"),
            "venv_site": sysconfig.get_path("purelib", "posix_prefix", {"base": "."}),
        }
    )
)
