// Fills the form's hidden time_zone field with the browser's zone.
document.querySelector("[name=time_zone]").value = Intl.DateTimeFormat().resolvedOptions().timeZone;
