"use strict";

/** Decode base64 text to little-endian float32 values. */
function decodeFloats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
}

/** Remove case and accents, for search. */
function normalizeForSearch(word) {
  return word.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f]/g, "").replaceAll("’", "'");
}

/** Return the Levenshtein distance between two strings. */
function computeEditDistance(a, b) {
  let previous = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const current = [i + 1];
    for (let j = 0; j < b.length; j++) {
      current.push(Math.min(current[j] + 1, previous[j + 1] + 1, previous[j] + (a[i] !== b[j])));
    }
    previous = current;
  }
  return previous[b.length];
}

/** Words and their unit vectors. Methods identify a word by its row index. */
class WordVectors {
  constructor({ words, labels, unitVectors }) {
    this.words = words;
    this.labels = words.map((word, row) => labels[row] ?? word);
    this.searchKeys = words.map(normalizeForSearch);
    this.unitVectors = decodeFloats(unitVectors);
    this.dim = this.unitVectors.length / words.length;
  }

  /** Return the row of the exact key, or else of its normalized form, or else -1. */
  findRow(text) {
    const trimmed = text.trim();
    const normalized = trimmed.toLowerCase().normalize("NFC").replaceAll("’", "'");
    return [text, trimmed, normalized].map((word) => this.words.indexOf(word)).find((row) => row >= 0) ?? -1;
  }

  /** Return up to `count` rows: exact matches, then prefix matches, then substring matches. */
  findCompletions(text, count) {
    const query = normalizeForSearch(text.trim());
    if (!query) return [];
    const computeRank = (key) => (key === query ? 0 : key.startsWith(query) ? 1 : key.includes(query) ? 2 : -1);
    return this.rankRows(count, computeRank);
  }

  /** Return up to `count` rows whose words are within a small edit distance of `text`. */
  findCorrections(text, count) {
    const query = normalizeForSearch(text.trim());
    const maxDistance = query.length > 40 ? 0 : query.length > 4 ? 2 : 1;
    return this.rankRows(count, (key) => {
      const distance = Math.abs(key.length - query.length) > maxDistance ? Infinity : computeEditDistance(query, key);
      return distance <= maxDistance && distance < query.length ? distance : -1;
    });
  }

  /** Return the `count` rows whose search keys have the lowest rank. A negative rank excludes a row. */
  rankRows(count, computeRank) {
    const ranks = this.searchKeys.map(computeRank);
    const rows = [...ranks.keys()].filter((row) => ranks[row] >= 0);
    return rows.sort((a, b) => ranks[a] - ranks[b]).slice(0, count);
  }

  /** Return the nearest neighbors by cosine of sum(positiveRows) - sum(negativeRows), or null if that is zero. */
  findNeighbors(positiveRows, negativeRows, count) {
    const { dim, unitVectors } = this;
    const query = new Float64Array(dim);
    for (const [rows, sign] of [[positiveRows, 1], [negativeRows, -1]]) {
      for (const row of rows) for (let d = 0; d < dim; d++) query[d] += sign * unitVectors[row * dim + d];
    }
    const norm = Math.hypot(...query);
    if (norm < 1e-6) return null;
    const scores = new Float64Array(this.words.length);
    for (let row = 0; row < scores.length; row++) {
      let dotProduct = 0;
      for (let d = 0; d < dim; d++) dotProduct += query[d] * unitVectors[row * dim + d];
      scores[row] = dotProduct / norm;
    }
    const queryRows = new Set([...positiveRows, ...negativeRows]);
    const rows = [...scores.keys()].filter((row) => !queryRows.has(row)).sort((a, b) => scores[b] - scores[a]);
    return rows.slice(0, count).map((row) => ({ row, score: scores[row] }));
  }
}
