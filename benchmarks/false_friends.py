"""List the words of other languages that the filter's glossary takes for rude ones.

Read the list after any change to the glossary: each word in it must be rude there too.
It needs the word lists of `pip install wordfreq`, which cover about 40 languages.
usage: python -m benchmarks.false_friends
"""

from collections import defaultdict

import wordfreq

from xhate_ray.reading.glossary import pattern_of, read_glossary

_RAREST = 3e-7  # This is a word's share of all the words in a language's texts.


def main() -> None:
    common = defaultdict(list)
    for language in wordfreq.available_languages():
        for word, share in wordfreq.get_frequency_dict(language).items():
            if share >= _RAREST:
                common[word].append(language)
    lists = [one for one in read_glossary() if not one.letters]
    for language in dict.fromkeys(one.language for one in lists):
        pattern = pattern_of(one.words for one in lists if one.language == language)
        matches = filter(pattern.fullmatch, common)
        elsewhere = {word: sorted(set(common[word]) - {language}) for word in matches}
        listed = (f"{word} ({' '.join(others)})" for word, others in elsewhere.items() if others)
        print(f"{language}: {', '.join(listed)}")


if __name__ == "__main__":
    main()
