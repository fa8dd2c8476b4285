// The token lasts as long as the tab, and is sent in a header, so no other site can act with it.

export const session = {
  me: null,
  onEnd: () => {},
  get token() {
    return sessionStorage.getItem("token");
  },
  set token(token) {
    token ? sessionStorage.setItem("token", token) : sessionStorage.removeItem("token");
  },
  get mayReview() {
    return this.me.role !== "reader";
  },
};

export async function request(method, path, { query = {}, json, file, keepalive } = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const headers = { Authorization: `Bearer ${session.token}` };
  let body;
  if (json) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(json);
  } else if (file) {
    body = new FormData();
    body.append("file", file);
  }
  const url = `v1/${path}?${new URLSearchParams(given)}`;
  const response = await fetch(url, { method, headers, body, keepalive }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  const message = problem?.error?.message ?? `The server answered with the status ${response.status}.`;
  if (response.status === 401 && session.me) session.onEnd(message);
  throw Object.assign(new Error(message), { status: response.status });
}

export const send = async (...parts) => (await request(...parts)).json();

export const get = (path, query) => send("GET", path, { query });

export const getUpload = (id) => get(`uploads/${encodeURIComponent(id)}`);
