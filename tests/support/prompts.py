"""Records in the formats of language models' servers. «…» marks what must go."""

import json
import re

_VLLM = "INFO 03-14 09:26:53 [logger.py:39] "
_TGI = (
    "2025-03-14T09:26:53.589123Z DEBUG generate{parameters=GenerateParameters { best_of: None, "
    "stop: [] }}: text_generation_router::server: router/src/server.rs:291: "
)
_OLLAMA = "time=2025-03-14T09:26:53.589Z level=DEBUG source=routes.go:1525 "

RECORDS = {
    "vLLM 0.4": _VLLM + "Received request cmpl-7f: prompt: '«my knee hurts»', sampling_params: "
    "SamplingParams(n=1, stop=[], max_tokens=16), prompt_token_ids: «[1, 590, 17905]», "
    "lora_request: None.",
    "vLLM 0.9": _VLLM + "Received request chatcmpl-7f: prompt: \"«<|im_start|>user\\nit's my "
    '\\"knee\\", doctor<|im_end|>\\n»", params: SamplingParams(n=1), prompt_token_ids: None, '
    "prompt_embeds shape: None, lora_request: None.",
    "vLLM with many ids": f"{_VLLM}Request 7f details: prompt: None, prompt_token_ids: "
    f"«{list(range(100, 900, 7))}», prompt_embeds shape: None.",
    "vLLM's answer": f"(APIServer pid=7) {_VLLM}Generated response chatcmpl-7f (streaming "
    "complete): output: '«rest your knee»', output_token_ids: «[4, 5]», finish_reason: stop",
    "vLLM offline": "Prompt: '«my knee hurts»', Generated text: '« rest your knee»'",
    "SGLang": "[2025-03-14 09:26:53] Finish: obj=GenerateReqInput(text='«my knee hurts»', "
    "input_ids=«[151644, 8948]», image_data=None, rid='ced0'), out={'text': '«rest your knee»', "
    "'meta_info': {'prompt_tokens': 12, 'completion_tokens': 3}}",
    "TGI": _TGI + 'Input: «<|im_start|>user»\n«my knee hurts»\n\n«- since 2024, it\'s "bad"»',
    "TGI's answer": _TGI + "Output: «rest your knee»",
    "TGI as JSON": '{"level":"DEBUG","message":"Input: «my \\"knee\\", it hurts»",'
    '"target":"text_generation_router::server"}',
    "llama.cpp": 'srv  log_server_r: request:  {"messages":«[{"content":"my knee ] hurts",'
    '"role":"user"}]»,"cache_prompt":true,"max_tokens":-1}',
    "llama.cpp's stream": 'data stream, to_send: data: {"choices":[{"finish_reason":null,"delta":'
    '{"content":"«knee»"}}],"usage":{"prompt_tokens":43},"timings":{"prompt_n":43}}',
    "llama.cpp's token": "slot process_toke: id  0 | task 7 | n_decoded = 3, n_remaining = -1, "
    "next token: «17905 ' knee'»",
    "Ollama": _OLLAMA + 'msg="chat request" images=0 prompt="«[INST] my knee\\nhurts [/INST]»"',
    "Ollama's one word": _OLLAMA + 'msg="generate request" prompt=«knee» images=0',
    "Ollama's tokens": _OLLAMA + 'msg=encoded string="«my knee»" ids="«[590 17905]»"',
    "Ollama's answer": '{"model":"m","created_at":"2025-03-14T09:26:53Z","response":"«knee»"}',
    "Triton": 'I0314 09:26:53.5 1 model.py:88] {"text_input": "«my knee hurts»", "stream": true}',
    "Triton's tensors": '{"inputs":«[{"name":"text_input","shape":[1],"data":["my knee"]}]»}',
    "LiteLLM": "-d '{'model': 'gpt', 'messages': «[{'role': 'user', 'content': \"it's my knee\"}]»,"
    " 'stream': False}'",
    "LiteLLM's answer": "09:26:53 - LiteLLM:DEBUG: ModelResponse(choices=[Choices(finish_reason="
    "'stop', message=Message(content='«rest your knee»', role='assistant'))], "
    "usage=Usage(completion_tokens=3, prompt_tokens=12))",
    "a tool's arguments": '{"choices": [{"message": {"tool_calls": [{"function": {"name": "f", '
    '"arguments": "«{\\"part\\": \\"knee\\"}»"}}]}}]}',
    "a list of prompts": '{"prompt": «["my knee", "my other knee"]», "n": 2}',
    "no quotes": "2025-03-14 09:26:53 INFO api: System prompt: «3 ways to rest a knee, briefly»",
    "unescaped quotes": "2025-03-14 09:26:53 INFO prompt: '«the kids' knee, it's 'bad', so»', n=1",
    "several lines": '2025-03-14 09:26:53 INFO prompt="«my knee»\n«hurts»" n=1',
    "on the next line": "2025-03-14 09:26:53 INFO prompt:\n«print(knee) hurts»",
    "a completion": "2025-03-14 09:26:53 INFO prompt=«my knee» completion=«rest that knee» n=3",
    "OpenAI's responses": '{"model": "gpt-4o", "input": "«my knee hurts»"}',
    "OpenTelemetry": '{"gen_ai.prompt.0.content": "«my knee hurts»"}',
    "cut off": _VLLM + "Received request cmpl-7f: prompt: '«my knee hu»",
    "a URL": '10.0.0.7 "GET /generate?prompt=«my+knee+hurts»&n=1 HTTP/1.1" 200',
}
COUNTS = [
    _VLLM + "Avg prompt throughput: 12.3 tokens/s, Avg generation throughput: 4.0 tokens/s",
    "usage prompt_tokens=12 completion_tokens=30 total_tokens=42",
    '{"usage": {"prompt_tokens": 12, "prompt_tokens_details": {"cached_tokens": 0}}}',
    "prompt eval time =    8739.27 ms /  1703 tokens (5.13 ms per token)",
    '{"model": "gpt-4o", "prompt_tokens": "12", "tokens": "42"}',
    "tokens: prompt=12, completion=30",
    "Prompt: 12 tokens, 88.1 tokens-per-sec",
    "Received request cmpl-7f: prompt: None, prompt_token_ids: [], cache_prompt=true",
    "Received request cmpl-7f: prompt: '', n=1",
    "srv  log_server_r: request: POST /v1/chat/completions 127.0.0.1 200",
    "GET /authorize?client_id=app&prompt=consent&scope=openid",
    "    result = engine.generate(prompt=prompt, request_id=request_id)",
    '{"content": "index.html", "text": "saved", "messages": ["ok"], "output": "a.onnx"}',
    "job completion: half done",
    '{"model": "resnet18", "input": "1x3x224x224"}',
]


def logged(record):
    return re.sub("[«»]", "", record)


def redacted(record):
    """A list that is the value of a quoted key becomes a string."""
    record = re.sub(r"""((["']): ?)«\[.*?»""", r"\1\2[REDACTED]\2", record)
    return re.sub("«.*?»", "[REDACTED]", record)


def in_docker(text, size=1 << 14):
    """The text as Docker's json-file driver stores it, which cuts long lines."""
    lines = text.splitlines(keepends=True)
    parts = (line[start : start + size] for line in lines for start in range(0, len(line), size))
    records = ({"log": part, "stream": "stdout"} for part in parts)
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
