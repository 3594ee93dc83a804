"""The built-in targets that call Python libraries. Each is an ordinary target module.

To start from one, copy it under another name: a file called torch.py would import itself.
"""
