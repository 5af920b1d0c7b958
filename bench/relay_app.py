"""The least that a chat server on our stack does: it passes a question to the SDK, and the words back."""

import os

import httpx2
from flask import Flask, Response, request
from google import genai
from openai import OpenAI

app = Flask(__name__)
url = os.environ["MODEL_URL"]
# The default limit on connections would queue most of 300 streams.
http = httpx2.Client(limits=httpx2.Limits(max_connections=None), trust_env=False)
options = {"base_url": url, "api_version": "v1beta", "httpx_client": http}
gemini = genai.Client(api_key="stand-in", http_options=options)
openai = OpenAI(api_key="stand-in", base_url=f"{url}/v1", http_client=http)


@app.post("/gemini")
def ask_gemini():
    chunks = gemini.models.generate_content_stream(
        model="gemini-flash-latest", contents=request.form["message"]
    )
    return Response(chunk.text or "" for chunk in chunks)


@app.post("/openai")
def ask_openai():
    messages = [{"role": "user", "content": request.form["message"]}]
    chunks = openai.chat.completions.create(model="llama3.2", messages=messages, stream=True)
    return Response(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
