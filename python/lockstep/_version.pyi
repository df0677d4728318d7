# The build writes _version.py.
VERSION: str
