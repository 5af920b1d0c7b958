"""Every page, partial, command, tool and API call, on an input and on one ten times the size.

python -m bench.wide [--on sqlite|mariadb] [GROUP...]

See docs/performance.md.
"""
