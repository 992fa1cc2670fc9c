// Places in the console. They are all in the fragment, so each can be bookmarked and shared.

export const queryOf = (query = {}) =>
  new URLSearchParams(Object.entries(query).filter(([, value]) => value));

export function link(path, query) {
  const given = queryOf(query);
  return `#/${path}${given.size ? `?${given}` : ""}`;
}

export const threadsLink = (query) => link("threads", query);

export const threadLink = (id, query) => link(`threads/${encodeURIComponent(id)}`, query);

export function currentPlace() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [section, id] = path.split("/");
  const options = Object.fromEntries(new URLSearchParams(query));
  return { path, section, id: id && decoded(id), options };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare %
  }
}
