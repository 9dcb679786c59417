"""Lets the command line start without the modules that Arrow imports if it can, but does without."""

UNUSED_MODULES = {"pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs"}
"""Arrow imports pandas only to ask whether an array came from it. A reader that needs it takes it out of this set."""


class WithoutUnusedModules:
    """An import hook that makes UNUSED_MODULES look absent."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in UNUSED_MODULES:
            raise ModuleNotFoundError(f"the command line runs without {name}", name=name)
