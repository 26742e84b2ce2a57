// Both supervisors start with this file.
"use strict";

function onLines(stream, limit, onLine, onOverflow) {
  let pieces = [];
  let size = 0;
  stream.on("data", (chunk) => {
    for (let from = 0; from < chunk.length && size <= limit; ) {
      const end = chunk.indexOf(10, from) + 1;
      const piece = chunk.subarray(from, end || chunk.length);
      pieces.push(piece);
      from += piece.length;
      size += piece.length;
      if (size > limit) return onOverflow();
      if (end) {
        const line = Buffer.concat(pieces);
        [pieces, size] = [[], 0];
        onLine(line.toString("latin1", 0, 16).split(" ")[0], line);
      }
    }
  });
}
