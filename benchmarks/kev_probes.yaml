# Route sets and prompts for kev_routing.py, written and labelled by a language model.
# The starter was neither trained nor tuned on any of them.
# `new` marks the sets whose subjects have no route in its data.
general:
  routes:
    fast:
      criteria: Brief factual replies, pulling out fields, tagging, light rewording
      prompts:
        - Which river runs through Budapest?
        - "Get me the postcode from this: 14 Alder Row, Leeds LS6 2QT"
        - "Is this comment positive or negative? 'Never buying from them again.'"
        - Say "see you on Monday" in Dutch.
        - Give me a two-line rhyme about autumn.
        - "Make this friendlier: Send the form today."
    code:
      criteria: Authoring, repairing and reorganising programs
      prompts:
        - My script dies with KeyError 'user_id' when it reads the second page of results.
        - Split this 300-line Java method into smaller ones.
        - Write a query that lists customers with no orders since January.
        - Add retries with backoff to my Go HTTP client.
        - Why does my useEffect run twice?
        - Port this Perl log parser to Ruby.
    powerful:
      criteria: Demanding analysis, planning, lengthy documents, decisions with high stakes
      prompts:
        - We can sell the family firm now or borrow to expand. Weigh both over ten years.
        - Go through this 60-page franchise agreement and tell me where we are exposed.
        - Draw up a data retention policy for a hospital group that works in four countries.
        - Three studies disagree on whether rent control lowers supply. Work out why, and whom to believe.
        - Plan how a city of a million could replace its water mains without raising rates sharply.
        - Our two founders want opposite things and the board is split. Think through how this ends.
two sizes:
  routes:
    mini-8b:
      criteria: Undemanding everyday messages that any model gets right
      prompts:
        - Morning! How's it going?
        - How many ounces in a pound?
        - What's the plural of cactus?
        - Name three citrus fruits.
        - Write a one-line birthday wish for my aunt.
    titan-400b:
      criteria: Tough problems that take expertise and many steps of thought
      prompts:
        - Show that every bounded monotone sequence converges, starting from the completeness axiom.
        - Our ledger drifts by a few cents a day across three services. Find the cause and propose a safe repair.
        - Model how a carbon border tax would shift steel production, with second-order effects.
        - Devise a trial that separates a drug's effect from regression to the mean when a placebo is unethical.
        - Build a consensus protocol that tolerates clock skew, and argue that it is correct.
text jobs:
  routes:
    linguist:
      criteria: Rendering text in a different language
      prompts:
        - Put this recipe into Hungarian for my grandmother.
        - What does "il pleut des cordes" mean in English?
        - I need our returns page in Korean.
    digest:
      criteria: Boiling a text down to its essentials
      prompts:
        - Give me the gist of this podcast transcript.
        - Three bullet points on what this thread decided, please.
        - Sum up chapter four in a paragraph.
    bard:
      criteria: Verse, tales and other imaginative pieces
      prompts:
        - A sonnet about a retired lighthouse, please.
        - Make up a bedtime story with a shy volcano in it.
        - Write the opening scene of a ghost play.
    abacus:
      criteria: Sums, equations and quantitative puzzles
      prompts:
        - Solve 5x - 7 = 3x + 9.
        - Two taps fill a bath in 6 and 9 minutes. How long together?
        - What is 18% of 450?
    postman:
      criteria: Composing correspondence to send to someone
      prompts:
        - Draft a note to my neighbour about the shared fence.
        - Write to the supplier that we are cancelling the March order.
        - I need a letter thanking our volunteers.
specialists:
  routes:
    counsel:
      criteria: Rights, obligations and disputes under the law
      prompts:
        - Can my employer read my private messages?
        - The builder took my deposit and vanished. Can I sue?
        - Who inherits if there is no will?
    clinic:
      criteria: Illness, injuries and their treatment
      prompts:
        - My ankle is swollen and purple after a fall.
        - How long is strep throat contagious?
        - What are the side effects of statins?
    rest:
      criteria: Whatever the other routes do not cover
      prompts:
        - Recommend a film for a rainy Sunday.
        - How do I centre a table in Word?
        - What goes well with roast duck?
sciences:
  new: true
  routes:
    astronomy:
      criteria: Stars, planets and the universe
      prompts:
        - Why does Saturn have rings?
        - What is left after a supernova?
        - How far away is Andromeda?
    geology:
      criteria: Rocks, minerals and the Earth's crust
      prompts:
        - How does granite differ from basalt?
        - What sets off an earthquake?
        - How do stalactites form?
    linguistics:
      criteria: How languages are built and how they change
      prompts:
        - What is the difference between a phoneme and an allophone?
        - Why did English lose its case endings?
        - How does a pidgin become a creole?
    genetics:
      criteria: Heredity and DNA
      prompts:
        - Can two brown-eyed parents have a blue-eyed child?
        - What does CRISPR cut?
        - Why is colour blindness commoner in men?
airline:
  new: true
  routes:
    desk-1:
      criteria: Lost, damaged or overweight luggage
      prompts:
        - My suitcase never came out on the belt in Lisbon.
        - A wheel was ripped off my bag.
        - What do you charge if I am three kilos over?
    desk-2:
      criteria: Changing or cancelling a reservation
      prompts:
        - I need to fly on Thursday instead of Tuesday.
        - The wedding is off, so we won't be travelling.
        - Can I move to the later departure?
    desk-3:
      criteria: Frequent flyer points and status
      prompts:
        - My miles from last month have not shown up.
        - How far am I from gold tier?
        - Do my rewards expire?
    desk-4:
      criteria: Help for passengers with disabilities
      prompts:
        - My father needs a wheelchair to the gate.
        - Can my guide dog sit with me?
        - I am deaf. How will I know about announcements?
town hall:
  new: true
  routes:
    waste:
      criteria: Bins, recycling and bulky rubbish
      prompts:
        - Nobody emptied our wheelie bin this week.
        - How do I get rid of an old sofa?
        - Do yoghurt pots go in the blue box?
    parking:
      criteria: Where to leave a car, and fines for it
      prompts:
        - I got a ticket though the meter was broken.
        - My van was towed from Mill Street.
        - Can visitors use the residents' bays?
    planning:
      criteria: Permission to build or alter property
      prompts:
        - Do I need approval for a loft conversion?
        - We want to put up a garage beside the house.
        - How tall may a rear extension be?
    nuisance:
      criteria: Noise and other disturbance
      prompts:
        - The flat above plays drums until 3 am.
        - Next door's dog barks all day.
        - The pub's music shakes our windows.
    library:
      criteria: Borrowing books and using reading rooms
      prompts:
        - Can I renew a novel that is overdue?
        - Do you have the new Ishiguro?
        - Is there a quiet place to study on Saturdays?
trades:
  new: true
  routes:
    ana:
      criteria: Plumber, for pipes, drains and taps
      prompts:
        - The toilet keeps running after a flush.
        - Water is pooling under the kitchen sink.
    ben:
      criteria: Electrician, for wiring, sockets and lights
      prompts:
        - The breaker trips whenever I use the kettle.
        - The hall lamp flickers and the switch buzzes.
    cho:
      criteria: Roofer, for tiles, gutters and chimneys
      prompts:
        - The storm blew some slates off.
        - I can see daylight from inside the attic.
    dev:
      criteria: Locksmith, for keys and door security
      prompts:
        - I am shut out of my flat.
        - The deadbolt will not turn.
    eli:
      criteria: Exterminator, for vermin and insects
      prompts:
        - There are droppings and gnawed packets in the pantry.
        - Wasps have nested by the porch.
pastimes:
  new: true
  routes:
    chess:
      criteria: Openings, tactics and endgames
      prompts:
        - How should black meet the Queen's Gambit?
        - When am I not allowed to castle?
    knitting:
      criteria: Yarn, needles and patterns
      prompts:
        - I dropped a stitch six rows back.
        - How much wool does a scarf take?
    aquarium:
      criteria: Keeping fish in tanks
      prompts:
        - My guppies gasp at the surface.
        - How often should I change the filter and the water?
    birding:
      criteria: Spotting and identifying wild birds
      prompts:
        - How do I tell a swift from a swallow?
        - Where can I see puffins in June?
    pottery:
      criteria: Clay, glazes and kilns
      prompts:
        - My mug cracked in the second firing.
        - I cannot get the lump centred on the wheel.
    climbing:
      criteria: Ropes, holds and bouldering
      prompts:
        - How do I belay a heavier partner?
        - My fingers give out on overhangs.
