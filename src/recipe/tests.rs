//! Recipes whose meaning cannot be seen from a plain search of their text.

use std::collections::BTreeMap;

use super::{Catalog, Template, TemplateContext};
use crate::base::text::Text;

fn catalog(recipes: &[(&str, &str)]) -> Catalog {
    let whole = |keys: &str| format!("build = 'make'\n{keys}\n[source]\ngit = 'unused'\nversions = ['1.0']\n");
    Catalog::of_texts(recipes.iter().map(|(name, keys)| (name.parse().unwrap(), whole(keys))))
}

#[test]
fn providers_are_found_however_they_are_spelled() {
    let catalog = catalog(&[
        ("broken", r#"description = "\x""#),
        ("continued", "provides = [\"\"\"wi\\\n  re\"\"\"]"),
        ("escaped-key", r#""pr\u006fvides" = ["wire"]"#),
        ("escaped-name", r#"provides = ["w\u0069re@2"]"#),
        ("preferred", "preferred = true\nprovides = ['WIRE']"),
        ("user", "depends = ['wire']\nprovides = ['other']"),
    ]);
    let providers = catalog.providers(&"wire".parse().unwrap()).unwrap();
    let names: Vec<&str> = providers.iter().map(|recipe| recipe.name.as_str()).collect();
    assert_eq!(names, ["preferred", "continued", "escaped-key", "escaped-name"]);
}

#[test]
fn a_broken_provider_is_an_error_only_for_its_own_virtual() {
    let catalog = catalog(&[
        ("broken", "provides = ['wire']\nunknown = 1"),
        ("good", "provides = ['pipe']"),
    ]);
    assert!(catalog.providers(&"wire".parse().unwrap()).is_err());
    assert_eq!(catalog.providers(&"pipe".parse().unwrap()).unwrap().len(), 1);
}

#[test]
fn only_a_template_uses_deps() {
    let cases = [
        ("args = ['{{ deps.zlib.prefix }}']", true),
        (r#"args = ["{{ d\u0065ps.zlib.prefix }}"]"#, true),
        ("args = ['{{ deps.zlib.version[:3] }}']", true),
        (
            "[[when]]\nif = '@1'\nexports.env.A = '{% if deps.zlib %}a{% endif %}'",
            true,
        ),
        ("# deps\nargs = ['--with-deps', '{{ prefix }}/nodeps']", false),
    ];
    for (keys, expected) in cases {
        let recipe = catalog(&[("lib", keys)])
            .find(&"lib".parse().unwrap())
            .unwrap()
            .unwrap();
        assert_eq!(recipe.uses_deps(), expected, "{keys}");
    }
}

#[test]
fn only_an_unset_variable_skips_a_template() {
    let context = TemplateContext::default().with("environ", BTreeMap::from([("HOME", "/home")]));
    let render = |text: &str| {
        Template::new(text, Text::typed(text).whole())
            .unwrap()
            .render_if_set(&context)
    };
    assert_eq!(render("{{ environ.HOME }}/lib").unwrap().as_deref(), Some("/home/lib"));
    for text in [
        "{{ environ.A }}",
        "{{ environ['A'] }}",
        "{{ environ.A + '/lib' }}",
        "{{ environ.A[1:] }}",
    ] {
        assert_eq!(render(text).unwrap(), None, "{text}");
    }
    for text in [
        "{{ environment.HOME }}",
        "{{ environ.HOME + 1 }}",
        "{{ environ.HOME }}{{ other }}",
    ] {
        assert!(render(text).is_err(), "{text}");
    }
}
