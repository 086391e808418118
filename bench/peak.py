"""Run a command, and print its peak memory in kilobytes.

A child's peak starts at its parent's, so a large benchmark needs this small process in between.
"""

import resource
import subprocess
import sys

if __name__ == "__main__":
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    sys.exit(status)
