EXPLAINED = __import__("collections").defaultdict(dict)
