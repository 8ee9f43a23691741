// One reader's verdicts, kept in the browser until they are saved as a CSV file.
// Each verdict has a storage key of its own, so two tabs cannot overwrite each other's.
"use strict";

const COLUMNS = ["token", "case_id", "task", "image_id", "verdict", "reader", "time", "note"];
const PREFIX = `cxrforge:${DATA.build}:`;

const storage = (() => {
  // Holds what the browser refuses to store. The warning on leaving the page is then the only guard.
  const unstored = new Map();
  const attempt = (action) => {
    try {
      return action();
    } catch {
      return null;
    }
  };
  return {
    get: (key) => unstored.get(key) ?? attempt(() => JSON.parse(localStorage.getItem(key))),
    keys: () => [...new Set([...unstored.keys(), ...(attempt(() => Object.keys(localStorage)) ?? [])])],
    set(key, value) {
      unstored.set(key, value);
      attempt(() => {
        localStorage.setItem(key, JSON.stringify(value));
        unstored.delete(key);
      });
    },
    remove: (key) => attempt(() => localStorage.removeItem(key)),
  };
})();

class Verdicts {
  constructor(reader) {
    this.reader = reader;
    this.prefix = `${PREFIX}${JSON.stringify(reader)}:`;
    this.adoptUnnamed();
  }

  /** Pages from before readers had names kept every verdict under one key. */
  adoptUnnamed() {
    const key = `cxrforge-verdicts-${DATA.build}`;
    const old = storage.get(key) ?? {};
    for (const each of DATA.queue.filter(({ token }) => old[token]?.verdict)) {
      this.change(each, { verdict: old[each.token].verdict, note: old[each.token].note });
    }
    storage.remove(key);
  }

  /** What she saved from an earlier report is in that file, and is neither shown nor saved again. */
  isCurrent(entry) {
    return entry.savedTime !== entry.time || entry.savedEdition === DATA.edition;
  }

  stored(token) {
    return storage.get(this.prefix + token);
  }

  get(token) {
    const entry = this.stored(token);
    return entry?.time && this.isCurrent(entry) ? entry : {};
  }

  /** "accept", "reject", or "" if there is none. */
  verdictOn(token) {
    const { verdict } = this.get(token);
    return ["accept", "reject"].includes(verdict) ? verdict : "";
  }

  change({ token, case_id, task, image_id }, changes) {
    const before = this.stored(token);
    // The latest verdict wins, so its time must rise even if the clock was set back.
    const floor = Math.max(...[before?.time, changes.time].map((time) => Date.parse(time) + 1 || 0));
    const entry = { verdict: "", note: "", reader: this.reader, ...this.get(token), token, case_id, task, image_id, ...changes };
    this.put(token, { ...entry, wasSaved: Boolean(before?.wasSaved), time: new Date(Math.max(Date.now(), floor)).toISOString() });
  }

  put(token, entry) {
    storage.set(this.prefix + token, entry ?? {});
  }

  /** Only a verdict that has left the browser needs a row that takes it back. */
  takeBack(judged) {
    this.change(judged, { verdict: this.stored(judged.token)?.wasSaved ? "withdrawn" : "" });
  }

  /** What a file holds: everything judged or taken back with this report, oldest first. */
  get rows() {
    return storage.keys().filter((key) => key.startsWith(this.prefix)).map(storage.get)
      .filter((entry) => entry?.verdict && this.isCurrent(entry))
      .sort((a, b) => a.time.localeCompare(b.time));
  }

  get unsaved() {
    return this.rows.filter((entry) => entry.savedTime !== entry.time).length;
  }

  /** Returns the file's name. */
  save() {
    const { rows } = this;
    const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => csvCell(row[column] ?? "")))];
    const file = new Blob(["\ufeff", lines.map((cells) => cells.join(",")).join("\r\n"), "\r\n"], { type: "text/csv" });
    // Named for the reader and the time, so that no file replaces another in the reviews folder.
    const stamp = new Date().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
    const name = `verdicts-${this.reader.replace(/[^\p{L}\p{N}]+/gu, "-")}-${stamp}.csv`;
    element("a", { href: URL.createObjectURL(file), download: name }).click();
    for (const row of rows) this.put(row.token, { ...row, wasSaved: true, savedTime: row.time, savedEdition: DATA.edition });
    return name;
  }
}

function csvCell(text) {
  // A spreadsheet would run a cell that starts like a formula.
  return `"${(/^[=+\-@\t\r']/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}
