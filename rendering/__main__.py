"""The child process of `offload.py`: text on standard input, packed HTML on standard output."""

import os
import sys

from rendering import blocks, offload, stream

if __name__ == "__main__":
    text = sys.stdin.buffer.read().decode(errors="surrogatepass")
    if len(text) > offload.HUGE_CHARACTERS:
        os.nice(5)
    if sys.argv[1] == "whole":
        result = offload.pack(blocks.answer_to_html(text))
    else:
        settled, tail, cut = stream.render_growing(text)
        result = offload.pack(settled, tail, str(cut))
    sys.stdout.buffer.write(result)
