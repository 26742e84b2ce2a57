inputs: {min_score: 0.5}
steps:
  search:
    kind: tool
    tool: records.get
  select:
    kind: python
    code: |
      hits = [hit for hit in steps["search"]["output"]["hits"] if hit["score"] >= inputs["min_score"]]
      hits = sorted(hits, key=lambda hit: hit["score"], reverse=True)
      chosen, seen, used = [], set(), 0
      for hit in hits:
          if hit["document"] in seen:
              continue
          if used + hit["tokens"] > 1000:
              break
          seen.add(hit["document"])
          chosen.append(hit["id"])
          used += hit["tokens"]
      return {"chunks": chosen, "tokens": used, "fallback": not chosen}
