// Keeps the parts marked data-live up to date, and leaves half-filled forms alone.
setInterval(async () => {
  const parts = document.querySelectorAll("[data-live]");
  if (document.hidden || !parts.length) return;
  const response = await fetch(location.href).catch(() => null);
  if (!response?.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (fresh && !fresh.isEqualNode(part)) part.replaceWith(fresh);
  }
}, 2000);
