//! The README's chart: one pair of bars for each headline figure.

use super::{
    figures::{Figures, Metric},
    olm::{BUSY_CPU, FAN_OUT, PER_TENANT, STUCK},
};

const PANELS: [(&str, &str, Metric); 5] = [
    ("Peak MiB, through the fan-out", FAN_OUT, Metric::Peak),
    ("CPU seconds, tenants and fan-out", BUSY_CPU, Metric::Other),
    ("Requests for an install", PER_TENANT, Metric::Other),
    ("Seconds for the fan-out", FAN_OUT, Metric::Seconds),
    ("Requests in 30 s of a stuck upgrade", STUCK, Metric::Requests),
];
const OURS: &str = "#0969da";
const PEERS: &str = "#9aa4af";
const LEFT: f64 = 260.0;
const LONGEST: f64 = 380.0;
const PANEL_HEIGHT: usize = 54;

/// An SVG document, if both programs have every figure of the chart.
pub fn draw(ours: &Figures, peer: &Figures, caption: &str) -> Option<String> {
    let mut shapes = String::new();
    for (index, (title, workload, metric)) in PANELS.into_iter().enumerate() {
        let top = 52 + index * PANEL_HEIGHT;
        let ours = ours.get(workload, metric)?;
        let theirs = peer.get(workload, metric)?;
        shapes += &format!("<text x='16' y='{}'>{title}</text>\n", top + 24);
        for (y, value, colour) in [(top, ours, OURS), (top + 20, theirs, PEERS)] {
            let width = (LONGEST * value / ours.max(theirs)).max(1.0);
            shapes += &format!(
                "<rect x='{LEFT}' y='{y}' width='{width:.1}' height='17' fill='{colour}'/>\
                 <text x='{:.1}' y='{}'>{}</text>\n",
                LEFT + width + 6.0,
                y + 13,
                metric.show(value),
            );
        }
    }
    let height = 76 + PANELS.len() * PANEL_HEIGHT;
    Some(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 {height}' width='720' role='img' \
         font-family='sans-serif' font-size='13' fill='#1f2328'>\n\
         <title>What olm-operator costs beside its peer</title>\n\
         <rect width='720' height='{height}' rx='6' fill='#fff'/>\n\
         <text x='16' y='30' font-weight='bold'>Shorter is better</text>\n\
         <rect x='260' y='19' width='13' height='13' fill='{OURS}'/><text x='279' y='30'>Steward</text>\n\
         <rect x='350' y='19' width='13' height='13' fill='{PEERS}'/><text x='369' y='30'>Peer</text>\n\
         {shapes}<text x='16' y='{}' fill='#59636e'>{caption}</text>\n</svg>\n",
        height - 14,
    ))
}
