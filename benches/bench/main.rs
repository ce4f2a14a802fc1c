//! `make bench`. `docs/performance.md` describes the method.

mod awkward;
mod cost;
mod feeder;
mod growth;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/integration/harness/mod.rs"]
mod harness;
mod irregular;
mod load;
mod node_upgrade;
mod overload;
mod rates;
mod real;
mod reviews;
mod scale;
mod scrape;
mod shapes;
mod synthetic;
mod tenants;
mod what_if;

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if args.first().is_some_and(|first| first == "floor") {
        return rates::serve_floor(&args[1]);
    }
    let parts: [(&str, fn()); 15] = [
        ("rates", rates::run),
        ("scale", scale::run),
        ("scrape", scrape::run),
        ("what-if", what_if::run),
        ("node-upgrade", node_upgrade::run),
        ("growth", growth::run),
        ("awkward", shapes::awkward),
        ("irregular", shapes::irregular),
        ("reviews", reviews::run),
        ("files", growth::large_files),
        ("overload", overload::run),
        ("tenants", tenants::run),
        ("soak", real::soak),
        ("apply", real::apply),
        ("watch", real::watch),
    ];
    for (name, run) in
        parts.into_iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name))
    {
        println!("\n== {name}");
        run();
    }
}
