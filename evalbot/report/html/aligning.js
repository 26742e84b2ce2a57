const MOST_COMPARISONS = 1_000_000;

// Pairs [old, new] in order, by their longest common subsequence; null where one side has none.
function aligned(olds, news, likeness) {
  if (olds.length * news.length > MOST_COMPARISONS) {
    const length = Math.max(olds.length, news.length);
    return Array.from({ length }, (_, n) => [olds[n] ?? null, news[n] ?? null]);
  }
  const best = Array.from({ length: olds.length + 1 }, () => new Uint32Array(news.length + 1));
  const paired = (i, j) => {
    const gain = likeness(olds[i], news[j]);
    return gain && gain + best[i + 1][j + 1];
  };
  for (let i = olds.length - 1; i >= 0; i--) {
    for (let j = news.length - 1; j >= 0; j--) {
      best[i][j] = Math.max(paired(i, j), best[i + 1][j], best[i][j + 1]);
    }
  }
  const pairs = [];
  let [i, j] = [0, 0];
  while (i < olds.length || j < news.length) {
    const both = i < olds.length && j < news.length;
    if (both && best[i][j] && paired(i, j) === best[i][j]) pairs.push([olds[i++], news[j++]]);
    else if (both ? best[i + 1][j] === best[i][j] : i < olds.length) pairs.push([olds[i++], null]);
    else pairs.push([null, news[j++]]);
  }
  return pairs;
}

const alignedEvents = (olds, news) =>
  aligned(olds, news, (a, b) => (a.kind === b.kind ? 1 + Number(a.text === b.text) : 0));

// Each text as nodes, with what the other lacks marked: by word, or by line where they are long.
function markedTexts(oldText, newText) {
  const split = (pattern) => [oldText, newText].map((text) => text.match(pattern) ?? []);
  let pieces = split(/[\p{L}\p{N}_]+ ?|[^]/gu);
  if (pieces[0].length * pieces[1].length > MOST_COMPARISONS) pieces = split(/.*\n|.+/g);
  const pairs = aligned(...pieces, (a, b) => Number(a === b));
  return ["del", "ins"].map((tag, side) => {
    const runs = [];
    for (const pair of pairs.filter((pair) => pair[side] !== null)) {
      const same = pair[0] === pair[1];
      if (runs.at(-1)?.same === same) runs.at(-1).text += pair[side];
      else runs.push({ same, text: pair[side] });
    }
    return runs.map(({ same, text }) => (same ? text : el(tag, "", text)));
  });
}
