//! SimHash and the text recipes. The pinned values are a promise: they must never change.

use fastrand::Rng;
use hamdex::text::{By, Language, Recipe, Shingles, visible_text};
use hamdex::{
    Fingerprint, SimHash, Width, chance_within, estimated_similarity, radius_for_similarity,
};
use xxhash_rust::xxh3::Xxh3;

use crate::support::reference::TestBits;

fn of(recipe: &str, text: &str) -> u128 {
    recipe.parse::<Recipe>().unwrap().fingerprint(text).unwrap().unwrap()
}

fn simhash_equals_column_sums<F: TestBits>() {
    let mut rng = Rng::with_seed(13);
    for count in [0, 1, 2, 254, 255, 256, 1000] {
        let mut simhash = SimHash::<F>::new();
        let mut sums = [0.0; 256];
        for _ in 0..count {
            let hash = F::random(&mut rng);
            let weight = [1.0, 1.0, 1.0, 0.25, -1.5][rng.usize(..5)];
            if weight == 1.0 {
                simhash.add_hash(hash)
            } else {
                simhash.add_weighted_hash(hash, weight).unwrap()
            }
            for (bit, sum) in sums.iter_mut().enumerate() {
                *sum += if hash.bytes()[bit / 8] >> (bit % 8) & 1 == 1 { weight } else { -weight };
            }
        }
        let byte =
            |byte: usize| (0..8).map(|bit| u8::from(sums[8 * byte + bit] > 0.0) << bit).sum();
        assert_eq!(simhash.finish(), F::from_bytes(std::array::from_fn(byte)));
    }
}

#[test]
fn a_bit_is_set_when_its_sum_is_above_zero() {
    simhash_equals_column_sums::<u64>();
    simhash_equals_column_sums::<u128>();
    simhash_equals_column_sums::<[u8; 32]>();

    // Each column's weight is added to it alone: on the others the two hashes cancel.
    let mut simhash = SimHash::<u64>::new();
    for (column, sum) in [6.0, 4.0, 1.0, 1.0, -1.0, 7.0, -1.0, -2.0].into_iter().enumerate() {
        simhash.add_weighted_hash(0x80 >> column, sum / 2.0).unwrap();
        simhash.add_weighted_hash(u64::MAX, sum / 2.0).unwrap();
    }
    assert_eq!(simhash.finish(), 0b1111_0100);
}

#[test]
fn weights_do_not_overflow_and_must_be_finite() {
    let mut simhash = SimHash::<u64>::new();
    for hash in [0b01, 0b01, 0b10, 0b10, 0b10] {
        simhash.add_weighted_hash(hash, f64::MAX).unwrap();
    }
    assert!(
        simhash.add_weighted("x", f64::NAN).is_err()
            && simhash.add_weighted("x", f64::INFINITY).is_err()
    );
    assert_eq!(simhash.finish(), 0b10);
}

#[test]
fn similarity_converts_by_the_binomial() {
    // From SciPy: binom.ppf(0.99, bits, acos(s) / pi) and binom.cdf(10, 64, 0.5).
    assert_eq!([0.0, 0.9, 1.0].map(|s| radius_for_similarity::<u64>(s).unwrap()), [41, 16, 0]);
    assert_eq!(radius_for_similarity::<u128>(0.94).unwrap(), 23);
    assert!((chance_within::<u64>(10) / 9.982e-9 - 1.0).abs() < 1e-3);
    assert!([-0.1, 1.1, f64::NAN].iter().all(|&s| radius_for_similarity::<u64>(s).is_err()));
    assert_eq!([0, 40].map(estimated_similarity::<u64>), [1.0, 0.0]);
}

#[test]
fn case_spacing_and_accents_do_not_matter() {
    let plain = of("word-pairs", "un café à la straße");
    for same in [
        "UN CAFÉ À LA STRASSE",
        "  un\tcafé\r\nà\u{a0}la straße\n",
        "un cafe\u{301} a\u{300} la straße.",
    ] {
        assert_eq!(of("word-pairs", same), plain, "{same:?}");
    }
    assert_ne!(of("word-pairs", "un cafe a la straße"), plain);
    assert_ne!(of("word-pairs", "a b"), of("word-pairs", "b a"));
    assert!(of("word-pairs", "one").distance(of("word-pairs", "two")) > 40);
}

#[test]
fn text_without_spaces_has_features() {
    assert!(of("word-pairs", "今天下午会下雨").distance(of("word-pairs", "火车已经到站了")) > 40);
    let texts = [
        "今天下午会下雨，所以我们决定留在家里看书，等到晚上雨停了再去河边散步",
        "今日は午後から雨が降るので、家で本を読んで、夜になったら川のそばを散歩します",
        "บ่ายวันนี้ฝนจะตกเราจึงตัดสินใจอยู่บ้านอ่านหนังสือแล้วค่อยไปเดินเล่นริมแม่น้ำตอนค่ำ",
    ];
    for text in texts {
        let (start, end) = text.split_at(text.char_indices().nth(11).unwrap().0);
        let fingerprint = of("word-pairs", text);
        assert_eq!(
            of("word-pairs", &format!("{start}\n{end}")),
            fingerprint,
            "a line break in {text}"
        );
        assert!(of("word-pairs", &text[3..]).distance(fingerprint) < 25, "an edit of {text}");
        assert!(
            of("word-pairs", start).distance(of("word-pairs", end)) > 40,
            "the halves of {text}"
        );
    }
}

#[test]
fn text_without_words_has_no_fingerprint() {
    for text in ["", " \n", "!!! ...", "— ❤️ «»"] {
        for recipe in [Recipe::WordPairs, Recipe::Words(None), "words".parse().unwrap()] {
            assert_eq!(recipe.fingerprint::<u64>(text).unwrap(), None);
        }
        assert_eq!(Recipe::PypiSimhash.fingerprint(text).unwrap(), Some(0xe980_0998_ecf8_427e_u64));
        let width = Width::new(64).unwrap();
        assert_eq!(Recipe::PypiSimhash.features_fingerprint(text, width).unwrap(), None);
    }
}

#[test]
fn words_drops_stop_words_and_stems_by_language() {
    assert_eq!(of("words", "The cats were running"), of("words", "run cat"));
    assert_eq!(of("words:de", "die Katzen und Hunde"), of("words:german", "Hund Katze"));
    assert_ne!(of("words:none", "the cats"), of("words:none", "cat"));
    assert_eq!(of("words", "to be or not to be"), of("words:none", "to be or not to be"));
    assert_eq!(of("words", "cat cat cat dog"), of("words", "cat"), "weighted by frequency");
}

#[test]
fn the_pypi_recipe_breaks_ties_to_zero_and_has_two_widths() {
    let of = |text| Recipe::PypiSimhash.fingerprint::<u64>(text).unwrap().unwrap();
    assert_eq!(of("abcde"), 0x10e1_20c0_061e_220d);
    assert_eq!(of("今天下午会下雨").distance(of("火车已经到站了")), 22);
    assert!(Recipe::PypiSimhash.fingerprint::<[u8; 32]>("abcde").is_err());
}

#[test]
fn names_round_trip_and_other_versions_are_refused() {
    let words = Language::all().map(Some).chain([None]).map(Recipe::Words);
    for recipe in words.chain([Recipe::WordPairs, Recipe::PypiSimhash]) {
        assert_eq!(recipe.to_string().parse::<Recipe>().unwrap(), recipe);
    }
    assert!(
        ["word-pairs@2", "words:klingon", "word-pairs:english", ""]
            .iter()
            .all(|name| name.parse::<Recipe>().is_err())
    );
}

#[test]
fn only_the_visible_text_of_html_counts() {
    let page = "<!DOCTYPE html><title>Tab</title><style>p{}</style><script>if (a<b) x('</p>')</script>\
                <!-- note --><h1 title=tip>One</h1><p>t<em>w</em>o&nbsp;&amp;<br>three\
                <div hidden><div>no</div>no</div><input hidden><template>no</template>four";
    assert_eq!(
        visible_text(page).split_whitespace().collect::<Vec<_>>(),
        ["One", "two", "&", "three", "four"]
    );
    assert_eq!(visible_text("<nav>Menu</nav><main>Story</main><p>Legal").trim(), "Story");
    assert_eq!(visible_text("<main> </main>Story").trim(), "Story");
}

#[test]
fn recipes_are_pinned() {
    let text = "The ferries leave at nine; Ferry № 2 isn’t running. 今天会下雨 วันนี้ฝนตก";
    let pinned = ["word-pairs", "words", "words:none", "pypi-simhash"]
        .map(|name| format!("{:032x}", of(name, text)));
    assert_eq!(
        pinned,
        [
            "4911e0a150126b7a20c6cec41a6111d5",
            "45358707447b06d399941442c208f76a",
            "67a5ab6507ff6ed7ff84146796a47708",
            "a32b61f5ab69707068fb0bb03b48ef6e"
        ]
    );
    let widest: [u8; 32] = Recipe::WordPairs.fingerprint(text).unwrap().unwrap();
    let narrowest: u64 = Recipe::WordPairs.fingerprint(text).unwrap().unwrap();
    assert_eq!(widest[..16], of("word-pairs", text).to_be_bytes());
    assert_eq!(widest[..8], narrowest.to_be_bytes());
    assert_eq!(
        format!("{:032x}", u128::from_be_bytes(*widest.last_chunk().unwrap())),
        "5a19bea63b021138e92475c44668d292"
    );
}

#[test]
fn shingles_are_pinned() {
    let text = "The ferries leave at nine; Ferry № 2 isn’t running. 今天会下雨 วันนี้ฝนตก antidisestablishmentarianism";
    let pinned = [("shingles", text), ("shingles@1:1", text), ("shingles:5", "two words")];
    assert_eq!(
        pinned.map(|(name, text)| format!("{:032x}", of(name, text))),
        [
            "410db2da65ccce253fe4841c5fc74e09",
            "0888699a25a30131012cfce588277580",
            "35f786438ec2b02287ffa5b628f9db29"
        ]
    );
    let widest: [u8; 512] = Recipe::Shingles(3).fingerprint(text).unwrap().unwrap();
    assert_eq!(widest[..16], of("shingles", text).to_be_bytes());
    assert_eq!(
        format!("{:032x}", u128::from_be_bytes(*widest.last_chunk().unwrap())),
        "84b870026f0f92dea8aac7187f2870fe"
    );
}

/// Fails if a dependency or the standard library changes its mind about any character.
#[test]
fn every_character_is_pinned() {
    let digests = [Recipe::WordPairs, Recipe::PypiSimhash].map(|recipe| {
        let mut digest = Xxh3::new();
        for character in ('\0'..'\u{40000}').chain('\u{e0000}'..'\u{e0200}') {
            let fingerprint = recipe.fingerprint::<u64>(&format!("A{character}Σ")).unwrap();
            digest.update(&fingerprint.unwrap().to_le_bytes());
        }
        format!("{:016x}", digest.digest())
    });
    assert_eq!(digests, ["412ae5d99e1639c6", "743b89e2d7719b73"]);
}

#[test]
fn every_character_is_pinned_by_symbols_and_characters() {
    let digests = ["shingles:symbols", "shingles:characters"].map(|name| {
        let recipe = name.parse::<Recipe>().unwrap();
        let mut digest = Xxh3::new();
        for character in ('\0'..'\u{20000}').chain('\u{e0000}'..'\u{e0200}') {
            let fingerprint = recipe.fingerprint::<u64>(&format!("Ab{character}Σ+ c")).unwrap();
            digest.update(&fingerprint.unwrap().to_le_bytes());
        }
        assert_eq!(recipe.to_string().parse::<Recipe>().unwrap(), recipe);
        format!("{recipe} {:016x}", digest.digest())
    });
    assert_eq!(
        digests,
        ["shingles@1:3:symbols c8d3b7ffaddf47c7", "shingles@1:5:characters 46c58a29ae93db2f"]
    );
}

/// Covers each language's stop words, and its stemmer on words made from them.
#[test]
fn every_language_is_pinned() {
    let mut digest = Xxh3::new();
    for code in "ar da nl en fi fr de el hu it no pt ro ru es sv ta tr".split(' ') {
        let recipe = Recipe::Words(Some(code.parse().unwrap()));
        for pair in stop_words::get(code).windows(2) {
            let fingerprint =
                recipe.fingerprint::<u64>(&format!("{0} {1} {0}{0}{1}", pair[0], pair[1])).unwrap();
            digest.update(&fingerprint.unwrap_or(0).to_le_bytes());
        }
    }
    assert_eq!(
        (Language::all().count(), format!("{:016x}", digest.digest())),
        (18, "861ca73842cf2a68".into())
    );
}

#[test]
fn a_plain_feature_has_the_weight_one() {
    let mut plain = SimHash::<u128>::new();
    let mut weighted = SimHash::<u128>::new();
    for feature in ["ferry", "pier", "island"] {
        plain.add(feature);
        weighted.add_weighted(feature, 1.0).unwrap();
    }
    assert_eq!(plain.finish(), weighted.finish());
    assert_ne!(plain.finish(), 0);
}

#[test]
fn a_width_at_run_time_gives_what_its_type_does() {
    let text = "The ferry leaves at nine.";
    let width = Width::new(128).unwrap();
    for recipe in [Recipe::WordPairs, Recipe::PypiSimhash, Recipe::Shingles(3)] {
        let typed: u128 = recipe.fingerprint(text).unwrap().unwrap();
        assert_eq!(recipe.fingerprint_bytes(text, width).unwrap().unwrap(), typed.to_be_bytes());
        assert_eq!(recipe.features_fingerprint(text, width).unwrap().unwrap(), typed.to_be_bytes());
    }
}

#[test]
fn each_recipe_converts_similarity_in_its_measure() {
    let width = Width::new(128).unwrap();
    assert_eq!(Recipe::WordPairs.radius_for_similarity(width, 0.94).unwrap(), 23);
    assert_eq!(Recipe::WordPairs.estimated_similarity(width, 32), estimated_similarity::<u128>(32));

    // Half of the bits of the MinHashes that disagree differ.
    let shingles = Recipe::Shingles(3);
    assert_eq!(shingles.estimated_similarity(width, 32), 0.5);
    assert!((33..64).contains(&shingles.radius_for_similarity(width, 0.5).unwrap()));
    assert_eq!(shingles.radius_for_similarity(width, 1.0).unwrap(), 0);
}

#[test]
fn shingles_by_symbols_count_what_words_pass_over() {
    let similarity = |by| {
        let [sum, product] = ["2+2", "2*2"].map(|text| Shingles::by(text, by, 1).unwrap());
        sum.jaccard(&product)
    };
    assert_eq!([By::Words, By::Symbols, By::Exact].map(similarity), [1.0, 1.0 / 3.0, 0.0]);
    assert!(Shingles::new("?!", 3).unwrap().is_empty());
    assert!(!Shingles::by("?!", By::Symbols, 3).unwrap().is_empty());
}
