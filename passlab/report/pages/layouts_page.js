const data = JSON.parse(document.getElementById("data").textContent);
const { form, show } = palette(data.by);
document.querySelector("h1").after(form);
const onScreen = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((each) => each.isIntersecting)) {
    onScreen.unobserve(target);
    show(target, JSON.parse(target.dataset.drawings).map((each) => data.drawings[each]));
  }
}, { rootMargin: "600px" });
document.querySelectorAll(".row").forEach((row) => onScreen.observe(row));
