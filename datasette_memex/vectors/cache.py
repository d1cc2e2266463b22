from .model import cache_path as cache_path
